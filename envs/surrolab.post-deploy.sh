#!/usr/bin/env bash
# Jobs must run the code that the workflow fingerprinted, so the package is symlinked instead of installed.
set -euo pipefail
ln -sfn "$SURROLAB_PACKAGE" "$("$CONDA_PREFIX/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/surrolab"
