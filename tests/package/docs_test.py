"""Runs the manual's commands and code, as they are printed."""

import gzip
import random
import re
import shutil

from installed import BUILD_FLAGS, PREFIX, ROOT, InstalledTest

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
# CI runs the first kind itself, and tests/slurm the second. Tiny models stand in for downloads,
# and tests/python installs the Python package.
NOT_RUN = re.compile(
    r"tools/(test|lint|install|release|bundle|update-golden|with-env bazel)|=simulated"
    r"|lockstep-bundle|srun |sbatch |hf download|pip install"
)

# What the fragments of C++ take as given.
SURROUNDINGS = """
#include <mpi.h>
#include <iostream>
#include "runtime/lockstep.h"
using namespace lockstep;
int main() {
  return Main([](const World& world) {
    const Tensor x = Tensor::Full({}, 3), padded = Tensor::Zeros({2, 5, 8});
    const Tensor lengths = Tensor::FromVector<int64_t>({5, 2});
    const Batch batch{.inputs = Tensor::Zeros({2, 4, 4, 3})};
    const MPI_Comm group = MPI_COMM_WORLD;
    FRAGMENTS
  });
}
"""


def blocks(language, pages=PAGES):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in pages for block in pattern.findall(page.read_text())]


def table(columns, separator=","):
    draw = random.Random(1)
    choices = {"click": "01", "site": ["news", "shop", *(f"site{i}" for i in range(60))]}
    choices |= {f"{name}_id": [f"{name}{i}" for i in range(40)] for name in ("user", "item")}
    choices |= {"genres": ["Comedy", "Crime|Mystery", "Comedy|Crime"]}
    rows = [[draw.choice(choices.get(name, "012345678")) for name in columns] for _ in range(300)]
    return "".join(separator.join(row) + "\n" for row in [columns, *rows])


class DocsTest(InstalledTest):
    def setUp(self):
        super().setUp()
        clicks = table(["click", "site", "hour"], "\t")
        log = table(["user_id", "age", "item_id", "genres", "time"])
        shown = table(["click", "user_id", "item_id"])
        files = {
            "clicks.tsv": clicks,
            "new.tsv": clicks,
            "job.toml": 'data.train = "clicks.tsv"\ntrain.batch_size = 16',
        }
        files |= dict.fromkeys(["log.csv", "users.csv", "test.csv"], log)
        files |= dict.fromkeys(["shown.csv", "candidates.csv"], shown)
        files["cube.cc"] = next(block for block in blocks("cpp") if "LOCKSTEP_PLUGIN(" in block)
        for name, text in files.items():
            (self.folder / name).write_text(text)
        hub = ROOT / "tests/golden/hub"
        shutil.copytree(hub / "bert", self.folder / "minilm")
        shutil.copytree(hub / "gpt2", self.folder / "gpt2")
        shutil.copy(hub / "bert/train.csv", self.folder / "reviews.csv")
        shutil.copy(hub / "gpt2/train.txt", self.folder / "plays.txt")
        shutil.copy(ROOT / "examples/own_model.cc", self.folder)
        for name, target in {"tools": PREFIX / "bin", "ops": ROOT / "ops"}.items():
            (self.folder / name).symlink_to(target)

    def test_commands_and_then_code(self):
        lines = [
            line
            for block in blocks("sh")
            for line in block.splitlines()
            if not NOT_RUN.search(line)
        ]
        self.assertGreater(len(lines), 10)
        for line in lines:
            hosts = f"{ROOT}/tests/support/hosts run " if "--host" in line else ""
            quick = " --seconds 0.05 --repeats 1" if "bench scaling" in line else ""
            (self.folder / "line").write_text(line.split("  #")[0] + quick)
            with self.subTest(line):
                self.shell(f"export OMPI_ALLOW_RUN_AS_ROOT{{,_CONFIRM}}=1; {hosts}bash line")

        manual = [page for page in PAGES if page.name != "CONTRIBUTING.md"]
        fragments = [block for block in blocks("cpp", manual) if "LOCKSTEP_PLUGIN(" not in block]
        body = "".join(f"{{ const Module model; {{\n{block}}} }}\n" for block in fragments)
        (self.folder / "all.cc").write_text(SURROUNDINGS.replace("FRAGMENTS", body))
        self.shell(f"c++ -std=c++20 all.cc {BUILD_FLAGS}; lockstep run -n 2 -- ./a.out")

    def test_job_files(self):
        columns = ["click", "time_on_page", "ad_type", *(f"C{i}" for i in range(1, 22))]
        (self.folder / "logs").mkdir()
        (self.folder / "logs/day_0.gz").write_bytes(gzip.compress(table(columns).encode()))
        self.assertTrue(blocks("toml"))
        for block in blocks("toml"):
            data = "" if "[data]" in block else 'data.train = "clicks.tsv"\n'
            (self.folder / "job.toml").write_text(data + block)
            with self.subTest(block):
                self.shell("lockstep train job.toml --fresh")

    def test_build_files_are_the_tested_ones(self):
        tested = "".join(file.read_text() for file in (ROOT / "tests/package").glob("*/*[A-Z]*"))
        for block in blocks("cmake") + blocks("starlark"):
            for part in block.replace("/opt/lockstep", "../prefix").split("\n\n"):
                self.assertIn(re.sub(r"#.*\n", "", part), tested)

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page.name}: {path}")
                if anchor:
                    headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                    anchors = [
                        re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
                    ]
                    self.assertIn(anchor, anchors, page.name)
