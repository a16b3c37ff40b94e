// Streams a model's answer under a grammar, with llama.cpp. docs/engines.md says how to build it.
//
//   generate MODEL.gguf GRAMMAR.cfgz PROMPT [SEED]
//
// It samples if it is given a seed, and is greedy otherwise.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cfgzip_llama.h"

enum { CONTEXT_TOKENS = 2048, TEXT_BYTES = 16 * CONTEXT_TOKENS };

static void require(bool holds, const char *message) {
  if (holds) return;
  fprintf(stderr, "error: %s\n", message);
  exit(1);
}

static void check(cfgzip_status status) { require(status == CFGZIP_OK, cfgzip_last_error()); }

static void log_errors(enum ggml_log_level level, const char *text, void *stream) {
  if (level == GGML_LOG_LEVEL_ERROR) fputs(text, (FILE *)stream);
}

static cfgzip_artifact *load_artifact(const char *path, const char *model_path) {
  cfgzip_artifact *artifact;
  cfgzip_vocabulary *vocabulary;
  check(cfgzip_artifact_load(path, &artifact));
  check(cfgzip_vocabulary_load(model_path, NULL, &vocabulary));
  check(cfgzip_artifact_check_vocabulary(artifact, vocabulary));
  cfgzip_vocabulary_free(vocabulary);
  return artifact;
}

// The prompt's tokens, as a user's turn if the model has a chat template that llama.cpp knows.
static int32_t encode(const struct llama_model *model, const char *prompt, llama_token *tokens) {
  static char chat[TEXT_BYTES];
  const char *layout = llama_model_chat_template(model, NULL);
  const struct llama_chat_message turn = {"user", prompt};
  const int32_t length =
      layout ? llama_chat_apply_template(layout, &turn, 1, true, chat, TEXT_BYTES) : -1;
  require(length < TEXT_BYTES, "the prompt is too long");
  const char *text = length < 0 ? prompt : chat;
  const int32_t count = llama_tokenize(llama_model_get_vocab(model), text, (int32_t)strlen(text),
                                       tokens, CONTEXT_TOKENS, true, true);
  require(count > 0, "the prompt is empty or too long");
  return count;
}

int main(int argc, char **argv) {
  require(argc == 4 || argc == 5, "usage: generate MODEL.gguf GRAMMAR.cfgz PROMPT [SEED]");
  cfgzip_artifact *artifact = load_artifact(argv[2], argv[1]);

  llama_log_set(log_errors, stderr);
  ggml_backend_load_all();
  struct llama_model *model = llama_model_load_from_file(argv[1], llama_model_default_params());
  require(model != NULL, "the model cannot be loaded");
  const struct llama_vocab *vocab = llama_model_get_vocab(model);
  struct llama_context_params settings = llama_context_default_params();
  settings.n_ctx = settings.n_batch = CONTEXT_TOKENS;
  settings.n_threads = settings.n_threads_batch = 1;
  struct llama_context *context = llama_init_from_model(model, settings);
  require(context != NULL, "the model's context cannot be made");

  struct llama_sampler *grammar;
  check(cfgzip_llama_sampler_new(vocab, artifact, &grammar));
  struct llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
  llama_sampler_chain_add(chain, grammar);
  llama_sampler_chain_add(chain, argc == 5 ? llama_sampler_init_dist((uint32_t)atol(argv[4]))
                                           : llama_sampler_init_greedy());

  static llama_token tokens[CONTEXT_TOKENS];
  int32_t count = encode(model, argv[3], tokens);
  for (;; count = 1) {
    require(llama_decode(context, llama_batch_get_one(tokens, count)) == 0,
            "the context is full, and the text is unfinished");
    tokens[0] = llama_sampler_sample(chain, context, -1);
    check(cfgzip_llama_sampler_status(grammar));
    if (llama_vocab_is_eog(vocab, tokens[0])) break;
    char piece[1024];
    const int32_t length = llama_token_to_piece(vocab, tokens[0], piece, sizeof piece, 0, true);
    require(length >= 0, "a token is too long");
    fwrite(piece, 1, (size_t)length, stdout);
    fflush(stdout);
  }
  putchar('\n');

  llama_sampler_free(chain);
  llama_free(context);
  llama_model_free(model);
  cfgzip_artifact_free(artifact);
  return 0;
}
