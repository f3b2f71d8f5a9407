"""Serves the vision model in a folder with llama.cpp, prints its URL, and ends with its input."""

import sys

import xllamacpp

if __name__ == "__main__":
    params = xllamacpp.CommonParams()
    params.model.path = f"{sys.argv[1]}/model.gguf"
    params.mmproj.path = f"{sys.argv[1]}/mmproj.gguf"
    params.hostnames, params.port = ["127.0.0.1"], 0
    params.n_ctx, params.n_parallel, params.n_predict = 8192, 1, 60
    params.sampling.temp = 0
    params.use_jinja, params.ui, params.warmup = True, False, False
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    sys.stdin.read()
