#include "cub/algorithms.h"
