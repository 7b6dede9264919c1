#include "launcher/doctor/networks.h"

#include <array>
#include <cstdlib>

#include "tests/support/support.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// A made-up host.
class NetworksTest : public testing::Test {
 protected:
  void AddPort(const std::string& device, int number, const std::string& link = "InfiniBand",
               const std::string& state = "4: ACTIVE") {
    const std::filesystem::path adapter = sysfs_.path() / "class/infiniband" / device;
    const std::filesystem::path port = adapter / "ports" / std::to_string(number);
    std::filesystem::create_directories(port);
    sysfs_.Write(port / "state", state + "\n");
    sysfs_.Write(port / "link_layer", link + "\n");
    if (std::filesystem::create_directory(adapter / "device")) {
      const std::string driver = device.starts_with("mlx5") ? "mlx5_core" : "ice";
      std::filesystem::create_symlink("../drivers/" + driver, adapter / "device/driver");
    }
  }

  std::string Report(const NetworkSettings& settings = {}) const {
    std::string text;
    for (const Finding& finding : DescribeNetworks(
             {FindRdmaPorts(sysfs_.path(), verbs_library_), settings, has_nccl_, ucx_failure_})) {
      absl::StrAppend(&text, finding.name, ": ", finding.found, "\n");
      if (!finding.warning.empty()) absl::StrAppend(&text, "warning: ", finding.warning, "\n");
    }
    return text;
  }

  static auto FallsBack(const std::string& library, const std::string& cause) {
    return testing::ContainsRegex(absl::StrCat(library, " network: TCP\nwarning: ", library,
                                               " cannot use this host's [^\n]*", cause));
  }

  ScratchFolder sysfs_;
  std::string verbs_library_ = "tests/launcher/doctor/fake_verbs.so";
  bool has_nccl_ = true;
  std::optional<std::string> ucx_failure_ = "";
};

TEST_F(NetworksTest, AHostWithNoActivePortUsesTcpWithNoWarning) {
  const std::string tcp = "RDMA ports: none active\nNCCL network: TCP\nMPI network: TCP\n";
  EXPECT_EQ(Report(), tcp);
  AddPort("mlx5_0", 1, "InfiniBand", "1: DOWN");
  AddPort("mlx5_1", 1, "Unknown");
  EXPECT_EQ(Report({{"NCCL_IB_DISABLE", "1"}, {"OMPI_MCA_pml", "ob1"}}), tcp);
}

TEST_F(NetworksTest, BothUseTheActivePortsThatOpen) {
  AddPort("mlx5_9", 1);
  AddPort("mlx5_1", 2, "Ethernet");
  AddPort("mlx5_0", 1);
  EXPECT_EQ(Report(),
            "RDMA ports: InfiniBand mlx5_0:1, RoCE mlx5_1:2, InfiniBand mlx5_9:1\n"
            "NCCL network: InfiniBand mlx5_0:1, RoCE mlx5_1:2\n"
            "MPI network: InfiniBand mlx5_0:1, RoCE mlx5_1:2\n");
}

TEST_F(NetworksTest, WarnsWithoutLibibverbs) {
  AddPort("mlx5_0", 1);
  verbs_library_ = sysfs_.path() / "libibverbs.so.1";
  EXPECT_THAT(Report(), AllOf(FallsBack("NCCL", "Install the system's rdma-core"),
                              FallsBack("MPI", "Install the system's rdma-core")));
}

TEST_F(NetworksTest, WarnsWithoutAProvider) {
  AddPort("mlx5_5", 1);
  EXPECT_THAT(Report(), AllOf(FallsBack("NCCL", "provider"), FallsBack("MPI", "provider")));
}

TEST_F(NetworksTest, WarnsOfAnAdapterThatDoesNotOpen) {
  AddPort("mlx5_9", 1);
  EXPECT_THAT(Report(),
              AllOf(FallsBack("NCCL", "Permission denied"), FallsBack("MPI", "Permission denied")));
}

TEST_F(NetworksTest, NamesTheVariableThatTurnsThePortsOff) {
  AddPort("mlx5_0", 1);
  for (const auto& [library, name, value] :
       std::vector<std::array<std::string, 3>>{{"NCCL", "NCCL_IB_DISABLE", "1"},
                                               {"NCCL", "NCCL_NET", "socket"},
                                               {"NCCL", "NCCL_IB_HCA", "mlx4"},
                                               {"NCCL", "NCCL_IB_HCA", "=mlx5"},
                                               {"NCCL", "NCCL_IB_HCA", "^mlx5"},
                                               {"NCCL", "NCCL_IB_HCA", "mlx5_0:2"},
                                               {"MPI", "OMPI_MCA_pml", "ob1"},
                                               {"MPI", "OMPI_MCA_pml", "^ucx"},
                                               {"MPI", "UCX_TLS", "tcp,sm"},
                                               {"MPI", "UCX_TLS", "^ib"},
                                               {"MPI", "UCX_NET_DEVICES", "eth0"}}) {
    const std::string other = library == "MPI" ? "NCCL" : "MPI";
    EXPECT_THAT(Report({{name, value}}),
                AllOf(FallsBack(library, name), HasSubstr(other + " network: InfiniBand")));
  }
}

TEST_F(NetworksTest, OtherValuesLeaveThePortsOn) {
  AddPort("mlx5_0", 1);
  const std::string usual = Report();
  for (const NetworkSettings& settings : std::vector<NetworkSettings>{
           {{"NCCL_IB_DISABLE", "0"}, {"NCCL_NET", "IB"}, {"UCX_TLS", "rc_x,sm"}},
           {{"NCCL_IB_HCA", "mlx4,mlx5"}, {"UCX_TLS", "^ud"}, {"UCX_NET_DEVICES", "all"}},
           {{"NCCL_IB_HCA", "^=mlx5"}, {"OMPI_MCA_pml", "^cm"}, {"UCX_NET_DEVICES", "mlx5_*"}},
           {{"OMPI_MCA_pml", "ob1"}, {"OMPI_MCA_btl", "self,sm"}},
           {{"OMPI_MCA_pml", "ob1"}, {"OMPI_MCA_btl", "self,vader"}}}) {
    EXPECT_EQ(Report(settings), usual);
  }
}

TEST_F(NetworksTest, ListsChooseAmongThePorts) {
  AddPort("mlx5_0", 1);
  AddPort("mlx5_1", 1);
  EXPECT_THAT(Report({{"NCCL_IB_HCA", "=mlx5_1:1"}, {"UCX_NET_DEVICES", "mlx5_0:1"}}),
              HasSubstr("NCCL network: InfiniBand mlx5_1:1\nMPI network: InfiniBand mlx5_0:1\n"));
}

TEST_F(NetworksTest, MpiNeedsUcxToLoadAndToBePreferred) {
  AddPort("irdma0", 1, "Ethernet");
  EXPECT_THAT(Report(), FallsBack("MPI", "RoCE: .*Set OMPI_MCA_pml=ucx"));
  EXPECT_THAT(Report({{"OMPI_MCA_pml", "ucx"}}), HasSubstr("MPI network: RoCE irdma0:1"));
  ucx_failure_ = "version IBVERBS_1.16 not found";
  EXPECT_THAT(Report({{"OMPI_MCA_pml", "ucx"}}), FallsBack("MPI", "IBVERBS_1.16"));
}

TEST_F(NetworksTest, ForetellsNothingOfAPlugInOrOfASitesMpi) {
  AddPort("mlx5_9", 1);
  ucx_failure_.reset();
  EXPECT_THAT(Report({{"NCCL_NET", "OFI"}}),
              AllOf(HasSubstr("the plug-in OFI"), HasSubstr("site's"), Not(HasSubstr("warning"))));
  has_nccl_ = false;
  EXPECT_THAT(Report(), Not(HasSubstr("NCCL")));
}

TEST(NetworkSettingsTest, AVariableBeatsTheUsersFileWhichBeatsTheSites) {
  const ScratchFolder folder;
  const auto user = folder.Write("user", "NCCL_A=user\n#NCCL_C=comment\nNCCL_B=user\r\n");
  const auto site = folder.Write("site", "NCCL_A=site\nNCCL_B=site\nNCCL_C==site");
  setenv("NCCL_CONF_FILE", user.c_str(), 1);
  setenv("NCCL_A", "variable", 1);
  const NetworkSettings settings = ReadNetworkSettings(site);
  unsetenv("NCCL_CONF_FILE");
  unsetenv("NCCL_A");
  EXPECT_EQ(settings.at("NCCL_A"), "variable");
  EXPECT_EQ(settings.at("NCCL_B"), "user");
  EXPECT_EQ(settings.at("NCCL_C"), "=site");
}

}  // namespace
}  // namespace lockstep
