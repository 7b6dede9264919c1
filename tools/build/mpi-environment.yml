# Used unless MPI_HOME names a site's own. It is apart so that its libraries never shadow that one's.
name: lockstep-mpi
channels: [conda-forge, nodefaults]
dependencies:
  - openmpi=5.0
  # An installation takes rdma-core from the system. Later builds' InfiniBand modules need a newer
  # one than Debian 12 has, and would leave MPI on TCP.
  - ucx=1.19.1
  # The build with no ICU, whose 35 MB every installation and bundle would carry.
  - libxml2-16=2.15.4=hbdfff7e_1
