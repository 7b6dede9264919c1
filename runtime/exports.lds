/* Hidden visibility leaves the public API and the standard library's templates. This keeps the first. */
{
  global: _ZN8lockstep*; _ZNK8lockstep*; _ZT[ISV]N8lockstep*;
  local: *;
};
