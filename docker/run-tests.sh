# Runs pytest inside an image. It is bash's job because the NGC image sets its paths in BASH_ENV.
set -e

# Without a GPU there is no driver, and the stub lets the native modules load.
if [ -n "$STREAMFIX_CUDA_STUB" ]; then
    stub=$(mktemp -d)
    ln -s "$STREAMFIX_CUDA_STUB" "$stub/libcuda.so.1"
    export LD_LIBRARY_PATH=$stub${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi

# The host's pytest comes last in the path, so that every package of the image wins.
PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 exec python3 -c '
import sys
sys.path.append("/streamfix-tools")
import pytest
sys.exit(pytest.main())' -ra -p no:cacheprovider "$@"
