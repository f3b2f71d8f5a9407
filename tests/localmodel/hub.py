"""A stand-in for Hugging Face that serves a Granite model of a few random weights."""

import hashlib
import http.server
import json
import threading

import numpy as np

WIDTH = 64


def toy_granite():
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    letters = [chr(code) for code in [*printable, *range(256, 512 - len(printable))]]
    tokens = [*letters, "ab", "<end>"]
    end = len(tokens) - 1
    shapes = {
        "embed_tokens": (len(tokens), WIDTH),
        "norm": (WIDTH,),
        "layers.0.input_layernorm": (WIDTH,),
        "layers.0.post_attention_layernorm": (WIDTH,),
        **{f"layers.0.self_attn.{part}_proj": (WIDTH, WIDTH) for part in "qkvo"},
        "layers.0.shared_mlp.input_linear": (2 * WIDTH, WIDTH),
        "layers.0.shared_mlp.output_linear": (WIDTH, WIDTH),
    }
    header, body = {}, b""
    for name, shape in shapes.items():
        weights = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        data = (weights.view(np.uint32) >> 16).astype(np.uint16).tobytes()
        offsets = [len(body), len(body) + len(data)]
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
        body += data
    index = json.dumps(header).encode()
    config = {
        "num_hidden_layers": 1, "max_position_embeddings": 16384, "hidden_size": WIDTH,
        "intermediate_size": WIDTH, "num_attention_heads": 1, "num_key_value_heads": 1,
        "rope_theta": 10000, "rms_norm_eps": 1e-5, "attention_multiplier": 0.1,
        "embedding_multiplier": 1, "residual_multiplier": 1, "logits_scaling": 1,
        "bos_token_id": end, "eos_token_id": end,
    }  # fmt: skip
    tokenizer = {
        "model": {"vocab": {token: id for id, token in enumerate(tokens)}, "merges": [["a", "b"]]},
        "added_tokens": [{"id": end, "special": True}],
    }
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "chat_template.jinja": b"{% for m in messages %}{{ m.content }}<end>{% endfor %}",
        "model.safetensors": len(index).to_bytes(8, "little") + index + body,
    }


class Hub(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.repositories = {}
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        repository, _, name = self.path[1:].partition("/resolve/main/")
        content = self.server.repositories.get(repository, {}).get(name, b"")
        self.send_response(200 if content else 403)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass
