# Runs pytest inside an image. It is bash's job because the NGC image sets its paths in BASH_ENV.
set -e

# Without a GPU there is no driver, and the stub lets the native modules load.
if [ -n "$STREAMFIX_CUDA_STUB" ]; then
    stub=$(mktemp -d)
    ln -s "$STREAMFIX_CUDA_STUB" "$stub/libcuda.so.1"
    export LD_LIBRARY_PATH=$stub${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi

# Without a network, the hub's client retries for minutes before it looks in its cache.
if [ -z "$HF_HUB_OFFLINE" ] && ! timeout 10 python3 -c '
import os, urllib.error, urllib.request
try:
    urllib.request.urlopen(os.environ.get("HF_ENDPOINT", "https://huggingface.co"))
except urllib.error.HTTPError:
    pass' 2>/dev/null; then
    echo "Hugging Face is out of reach, so only cached tokenizers and models are used." >&2
    export HF_HUB_OFFLINE=1
fi

# The host's pytest comes last in the path, so that every package of the image wins.
PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 exec python3 -c '
import sys
sys.path.append("/streamfix-tools")
import pytest
sys.exit(pytest.main())' -ra -p no:cacheprovider "$@"
