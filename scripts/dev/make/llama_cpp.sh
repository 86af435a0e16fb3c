#!/bin/sh
# Usage: llama_cpp.sh FOLDER
# Makes a Python environment with llama.cpp, compiled for this machine from the sources in PyPI's llama-cpp-python.
# That package's own build also compiles tools, which take longer than the library.
set -eu
folder=$1
python3 -m venv "$folder"
PATH=$folder/bin:$PATH
pip install --quiet cmake ninja gguf huggingface_hub safetensors ml_dtypes scikit-build-core
pip download --quiet --no-deps --no-build-isolation --dest "$folder" llama-cpp-python
mkdir -p "$folder/source"
tar -xf "$folder"/llama_cpp_python-*.tar.gz -C "$folder/source" --strip-components 1
CMAKE_ARGS=-DLLAMA_BUILD=OFF pip install --quiet --no-build-isolation "$folder/source"
cmake -S "$folder/source/vendor/llama.cpp" -B "$folder/build" -G Ninja --log-level ERROR -DCMAKE_BUILD_TYPE=Release \
  -DBUILD_SHARED_LIBS=ON -DGGML_NATIVE=ON -DLLAMA_BUILD_COMMON=OFF -DLLAMA_BUILD_APP=OFF
cmake --build "$folder/build" --target llama
