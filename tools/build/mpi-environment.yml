# Used unless MPI_HOME names a site's own. It is apart so that its libraries never shadow that one's.
name: lockstep-mpi
channels: [conda-forge, nodefaults]
dependencies:
  - openmpi=5.0
