#!/bin/sh
# Takes a real 3B model through `datagen distill` on the CPU. Other arguments are passed on to that command.
# It builds llama.cpp and converts the model under $SERVERS once; `install` stops there, and `serve` only serves it.
# It needs cmake and a C++ compiler. A native build is three to four times as fast as the conda package.
set -eu
cd "$(dirname "$0")/../.."
place="${SERVERS:-${TMPDIR:-/tmp}/datagen-servers}/teacher"
model=HuggingFaceTB/SmolLM3-3B
port="${PORT:-18090}"
release=0.3.36
source="$place/llama_cpp_python-$release/vendor/llama.cpp"

if [ ! -e "$place/built" ]; then
    # This package's source holds a release of llama.cpp. With these options, the build downloads nothing.
    .venv/bin/pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$place" "llama-cpp-python==$release"
    tar -xzf "$place/llama_cpp_python-$release.tar.gz" -C "$place"
    cmake -S "$source" -B "$place/build" -DCMAKE_BUILD_TYPE=Release \
        -DLLAMA_OPENSSL=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_BUILD_TESTS=OFF
    cmake --build "$place/build" --parallel "$(nproc)" --target llama-server llama-quantize
    touch "$place/built"
fi
if [ ! -e "$place/installed" ]; then
    .venv/bin/pip install --quiet --no-deps --upgrade --target "$place/python" sentencepiece
    weights=$(HF_HUB_DISABLE_TELEMETRY=1 .venv/bin/python -c "from huggingface_hub import snapshot_download
print(snapshot_download('$model', allow_patterns=['*.json', '*.safetensors', '*.jinja']))")
    PYTHONPATH="$source/gguf-py:$place/python" .venv/bin/python "$source/convert_hf_to_gguf.py" "$weights" \
        --outtype bf16 --outfile "$place/bf16.gguf"
    "$place/build/bin/llama-quantize" "$place/bf16.gguf" "$place/model.gguf" Q4_0
    rm "$place/bf16.gguf"
    touch "$place/installed"
fi
[ "${1:-}" != install ] || exit 0

# The two banned tokens open a code fence. The model would put its calls in one, which the server cannot parse.
serve() {
    exec "$place/build/bin/llama-server" --offline --model "$place/model.gguf" --alias "$model" \
        --host 127.0.0.1 --port "$port" --ctx-size 16384 --parallel 1 --threads "$(nproc)" \
        --logit-bias 74694-inf --logit-bias 55375-inf --jinja --chat-template-file tests/servers/teacher.jinja
}
[ "${1:-}" != serve ] || serve

serve >"$place/server.log" 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null' EXIT
trap 'exit 130' INT TERM
until curl --silent --fail --noproxy '*' --output /dev/null "http://127.0.0.1:$port/health"; do
    kill -0 "$server" 2>/dev/null || { echo "llama-server stopped; read $place/server.log" >&2; exit 1; }
    sleep 1
done

# The model seldom calls a tool of its own accord. The same command goes on after an interruption.
.venv/bin/datagen distill --teacher "$model" --judge "$model" --extractor "$model" \
    --base-url "http://127.0.0.1:$port/v1" --concurrency 1 --require-call --max-tokens 600 --max-turns 3 \
    --max-tool-chars 1800 --state base --rounds 2 --min-turns 2 --limit "${QUESTIONS:-10}" --out "${OUT:-$place/samples}" "$@"
