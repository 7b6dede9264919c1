# Used unless MPI_HOME names a site's own. It is apart so that its libraries never shadow that one's.
name: lockstep-mpi
channels: [conda-forge, nodefaults]
dependencies:
  - openmpi=5.0
  # The build with no ICU, whose 35 MB every installation and bundle would carry.
  - libxml2-16=2.15.4=hbdfff7e_1
