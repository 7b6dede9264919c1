# The peers that tools/compare times. Install it with PIP_NO_DEPS=1, as tools/compare does: TorchRec
# would otherwise bring in the CUDA build of FBGEMM. So this file lists every package that pip needs.
name: lockstep-peers
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  # The wheels of FBGEMM and TorchRec load with this release of PyTorch only.
  - pytorch-cpu=2.14.1
  - numpy=2
  - pandas
  - pyarrow
  - safetensors
  - scikit-learn=1
  - transformers=5
  - tokenizers
  - gperftools=2
  # The compiler that torch.compile calls.
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - packaging
  - pip
  - pip:
      - fbgemm-gpu-cpu==1.9.0
      - torchrec==1.9.2
      - cloudpickle==3.1.2
      - lightning-utilities==0.15.2
      - mypy-extensions==1.1.0
      - pyre-extensions==0.0.32
      - pyvers==0.2.2
      - tensordict==0.16.2
      - torchmetrics==1.0.3
      - tqdm==4.67.1
      - typing-inspect==0.9.0
