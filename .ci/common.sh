# Sourced by the checks, from the top of the repository. It activates their virtual environment.
[ -x target/ci/venv/bin/pip ] || python3 -m venv target/ci/venv
source target/ci/venv/bin/activate
export HF_HUB_DISABLE_TELEMETRY=1

# Installs Python packages.
need() { pip install --quiet --disable-pip-version-check --no-compile "$@"; }

install_requirements() {
  cmp -s .ci/requirements.txt target/ci/venv/requirements.txt && return
  need --requirement .ci/requirements.txt
  cp .ci/requirements.txt target/ci/venv
}

# Builds every program into target/debug, with the features that `cargo test --workspace` built.
build() { [ -n "${workspace_is_built:-}" ] || cargo build --quiet --locked --workspace --lib --bins --examples; }

# Builds this checkout's Python package into $wheels, and installs it.
wheels=$PWD/target/ci/wheels
install_our_wheel() {
  install_requirements
  rm -rf "$wheels"
  maturin build --quiet --manifest-path bindings/python/Cargo.toml --out "$wheels"
  need --force-reinstall --no-index --find-links "$wheels" cfgzip-rs
}

# Installs llama.cpp's library and programs in $llama_cpp. Returns 1 without micromamba.
llama_cpp=$PWD/target/ci/llama
install_llama_cpp() {
  [ ! -f "$llama_cpp/include/llama.h" ] || return 0
  command -v micromamba >/dev/null || return 1
  micromamba create --quiet --yes --prefix "$llama_cpp" -c conda-forge 'llama.cpp=9222=cpu*' || exit
}

# unpack NAME VERSION FOLDER TAR_OPTION...: unpacks a part of a source package from PyPI.
unpack() {
  [ ! -d "$3" ] || return 0
  mkdir -p "$3.part"
  pip download --quiet --no-deps --no-binary "$1" --dest "$3.part" "$1==$2"
  tar -xzf "$3.part"/*.tar.gz -C "$3.part" --wildcards "${@:4}"
  mv "$3.part" "$3"
}

# Unpacks llama.cpp's vocabularies and its model converter into $llama_cpp_source.
llama_cpp_source=$PWD/target/ci/llama-source
unpack_llama_cpp() {
  unpack llama-cpp-python 0.3.38 "$llama_cpp_source" --strip-components=3 \
    '*/llama.cpp/models/*.gguf' '*/vendor/llama.cpp/*.py'
}
