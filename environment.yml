name: sstcast
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python =3.15
  - git
  - pip
  # conda-forge has Python 3.15, but no pandas for it, so the libraries are the pinned wheels.
  - pip:
      - --constraint constraints.txt
      - --editable .[full,lab]
