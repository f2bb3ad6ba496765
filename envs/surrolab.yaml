# The dependencies of pyproject.toml, for `--sdm conda`. Snakemake itself comes from the process that starts the jobs.
# The libraries come from PyPI, because conda-forge lacks some of them and the required versions of others.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - chardet>=7.9
      - clevercsv>=0.8
      - cma>=4.6
      - cvxpy>=1.10
      - gpy>=1.16.2
      - highspy>=1.16
      - lazy-loader>=0.6
      - lightgbm>=4.7
      - llvmlite>=0.50
      - matplotlib>=3.11
      - moocore>=0.3
      - numba>=0.68
      - numpy>=2.5
      - openpyxl>=3.1.5
      - pandas>=3.1
      - psutil>=7.2
      - pyarrow>=27.0
      - pydantic>=2.14
      - pylatexenc>=2.11
      - pymoo>=0.6.2.1
      - python-calamine>=0.12
      - pyyaml>=6.0
      - rich>=15.0
      - ruamel-yaml>=0.19
      - scikit-learn>=1.10
      - scipy>=1.18
      - threadpoolctl>=3.8
      - typer>=0.37
      - typst>=0.15
