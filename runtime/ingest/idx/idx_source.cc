#include "runtime/ingest/idx/idx_source.h"

#include <utility>
#include "absl/strings/str_replace.h"
#include "runtime/ingest/text/line_source.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// The third byte of a file is the type of its values, and the fourth their number of axes.
constexpr char kUnsignedBytes = 0x08;
constexpr char kLastType = 0x0E;

bool IsSignature(std::string_view start) {
  return start.size() == 4 && start[0] == 0 && start[1] == 0 && start[2] >= kUnsignedBytes &&
         start[2] <= kLastType && start[3] > 0;
}

int64_t BigEndian(std::string_view bytes) {
  int64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

// Reads a file's header, and then its items: labels if it has one axis, and else images.
class IdxReader {
 public:
  explicit IdxReader(LineReader& file) : file_(file) {
    const std::string start(file.NextBytes(4));
    if (!IsSignature(start))
      throw Problem("this is not an IDX file, which model.kind = \"resnet\" reads");
    if (start[2] != kUnsignedBytes || start[3] == 2 || start[3] > 4) {
      throw Problem(
          "only unsigned bytes are read, as [images, height, width], [images, height, "
          "width, channels] or [labels]");
    }
    std::vector<int64_t> sizes(4, 1);
    for (int axis = 0; axis < start[3]; ++axis) {
      const std::string_view size = file.NextBytes(4);
      if (size.size() < 4) throw Problem("the file is cut off in its header");
      sizes[axis] = BigEndian(size);
    }
    double bytes = 1;
    for (const int64_t size : std::span(sizes).subspan(1)) bytes *= static_cast<double>(size);
    if (bytes == 0 || bytes > kLargestImageBytes)
      throw Problem("an image has ", bytes, " bytes, and must have from 1 to ", kLargestImageBytes);
    count_ = sizes[0];
    has_labels_ = start[3] == 1;
    image_ = {sizes[1], sizes[2], sizes[3]};
    RequireTheEndInItsPlace();
  }

  bool has_labels() const { return has_labels_; }
  int64_t count() const { return count_; }
  const Shape& image() const { return image_; }

  // The bytes of the next image or label, valid until the next call.
  std::string_view Next() {
    item_ = file_.NextBytes(image_.elements());
    if (std::ssize(item_) < image_.elements()) throw CutOff();
    file_.CountAsLine();
    ++done_;
    RequireTheEndInItsPlace();
    return item_;
  }

  template <typename... Parts>
  FileError Problem(const Parts&... parts) const {
    return FileError(file_.path(), parts...);
  }

 private:
  const char* noun() const { return has_labels_ ? " labels" : " images"; }

  FileError CutOff() const {
    return Problem("the file is cut off after ", done_, " of its ", count_, noun());
  }

  void RequireTheEndInItsPlace() const {
    if (file_.AtEnd() == (done_ == count_)) return;
    if (done_ < count_) throw CutOff();
    throw Problem("the file goes on after the ", count_, noun(), " that its header counts");
  }

  LineReader& file_;
  bool has_labels_ = false;
  int64_t count_ = 0;
  int64_t done_ = 0;
  Shape image_;
  std::string item_;
};

// The labels for a file of images. Either of the two may be gzipped while the other is not.
fs::path LabelsFileOf(const fs::path& images) {
  const fs::path named =
      images.parent_path() / absl::StrReplaceAll(images.filename().string(), {{"images", "labels"},
                                                                              {"Images", "Labels"},
                                                                              {"IMAGES", "LABELS"},
                                                                              {"idx3", "idx1"},
                                                                              {"idx4", "idx1"}});
  const fs::path other =
      named.extension() == ".gz" ? fs::path(named).replace_extension() : fs::path(named) += ".gz";
  std::error_code ignored;
  return !fs::exists(named, ignored) && fs::exists(other, ignored) ? other : named;
}

// A row's cells are the bytes of an image, and its label as an integer.
class ImageReader final : public LinePieceReader {
 public:
  ImageReader(const DataFiles& files, const RowSource::Piece& piece, const Shape& image,
              bool needs_labels)
      : LinePieceReader(files, piece), images_(lines()) {
    const LineReader& file = lines();
    if (images_.has_labels()) {
      for (int64_t i = 0; i < images_.count(); ++i) images_.Next();
      return;
    }
    if (images_.image() != image)
      throw images_.Problem("its images are ", images_.image(), ", and the model's are ", image);
    if (!needs_labels) return;
    const fs::path path = LabelsFileOf(file.path());
    if (std::error_code ignored; path == file.path() || !fs::exists(path, ignored)) {
      throw images_.Problem(
          "its labels were not found. Name the two files alike, one with \"images\" and "
          "one with \"labels\", as train-images-idx3-ubyte and train-labels-idx1-ubyte");
    }
    labels_file_ = std::make_unique<LineReader>(
        path, InputOptions{.reader_version = file.reader_version(), .stamp = StampOf(path)});
    labels_ = std::make_unique<IdxReader>(*labels_file_);
    if (!labels_->has_labels())
      throw labels_->Problem("it holds images, where labels were expected");
    if (labels_->count() != images_.count())
      throw images_.Problem("it has ", images_.count(), " images, and ", path.string(), " has ",
                            labels_->count(), " labels");
  }

  const Cells* Read(RowBuilder& /*rows*/) override {
    cells_[0] = images_.Next();
    if (labels_ != nullptr) cells_[1] = BigEndian(labels_->Next());
    return &cells_;
  }

 private:
  IdxReader images_;
  std::unique_ptr<LineReader> labels_file_;
  std::unique_ptr<IdxReader> labels_;
  Cells cells_ = Cells(2);
};

// Each file is one piece.
class IdxSource final : public RowSource {
 public:
  IdxSource(const DataFiles& files, Shape image) : RowSource(files), image_(std::move(image)) {}

  std::unique_ptr<Reader> Open(const Piece& piece,
                               const std::vector<Column>& columns) const override {
    return std::make_unique<ImageReader>(files(), piece, image_, columns.back().required);
  }

  std::string StateOf(size_t file) const override {
    const fs::path& images = files().paths()[file];
    return absl::StrCat(StateOnDisk(images), "\n", StateOnDisk(LabelsFileOf(images)));
  }

 private:
  const Shape image_;
};

}  // namespace

bool StartsLikeIdx(LineReader& file) {
  const LineReader::LookAhead ahead(file);
  return IsSignature(file.NextBytes(4));
}

Shape ImageShapeOf(const DataFiles& files) {
  for (size_t i = 0; i < files.paths().size(); ++i) {
    const std::shared_ptr<LineReader> file = files.Open<LineReader>(i);
    const LineReader::LookAhead ahead(*file);
    if (const IdxReader reader(*file); !reader.has_labels()) return reader.image();
  }
  throw BadInput(files.Names(), ": these are labels; name the file of images");
}

RowFormat IdxFormat(const Shape& image, const LabelRule& labels) {
  return {.recipe = absl::StrCat("idx ", image, " ", labels.Recipe()),
          .source_of = SourceMaker<IdxSource>(image),
          .encoder = FeatureEncoder::ForImages(labels),
          .has_named_columns = false};
}

}  // namespace lockstep
