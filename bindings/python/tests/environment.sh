# Sourced by the checks: the shared environment, with this checkout's package and the test tools.
source .ci/python.sh
need maturin==1.16.0 pytest==9.2.0 torch==2.16.0 transformers==5.27.1 jsonschema==4.26.0
export HF_HUB_DISABLE_TELEMETRY=1
wheels=$PWD/target/ci/wheels
rm -rf "$wheels"
maturin build --quiet --manifest-path bindings/python/Cargo.toml --out "$wheels"
need --force-reinstall --no-index --find-links "$wheels" cfgzip-rs
