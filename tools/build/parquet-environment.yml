# Only liblockstep_parquet.so links these. They are apart so that Arrow does not choose Lockstep's Abseil.
name: lockstep-parquet
channels: [conda-forge, nodefaults]
dependencies:
  - libparquet=25.0
  # Arrow links these for cloud storage, which Lockstep never calls. These builds need no ICU, whose
  # 35 MB every installation would carry.
  - libcurl=8.21.0=hcf29cc6_1
  - libxml2-16=2.15.4=hbdfff7e_1
