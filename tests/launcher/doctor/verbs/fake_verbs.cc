// A libibverbs that lists four adapters, of which mlx5_9 refuses to open.
#include <cerrno>
#include <cstring>
#include <iterator>

extern "C" {
#pragma GCC visibility push(default)

const char** ibv_get_device_list(int* count) {
  static const char* names[] = {"mlx5_0", "mlx5_1", "mlx5_9", "irdma0"};
  *count = std::size(names);
  return names;
}

void ibv_free_device_list(const char** /*devices*/) {}

const char* ibv_get_device_name(const char* device) { return device; }

const char* ibv_open_device(const char* device) {
  if (std::strcmp(device, "mlx5_9") != 0) return device;
  errno = EACCES;
  return nullptr;
}

int ibv_close_device(const char* /*context*/) { return 0; }

#pragma GCC visibility pop
}
