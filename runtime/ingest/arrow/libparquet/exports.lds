{
  global: LockstepParquetApi1;
  local: *;
};
