# Vendors and models. Names and prices change often: `providers` and `models` in the agent's
# configuration file add to this table and override it. docs/reference/models.md has the keys.

# With no provider named, the first one whose key is in the environment is used.
providers:
  deepseek:
    api: chat
    base_url: https://api.deepseek.com
    key_variable: DEEPSEEK_API_KEY
    priced_as: deepseek
    model: deepseek-v4-pro
    thinking_switch: deepseek
    effort: max
    images: false
  qwen:
    api: messages
    base_url: https://dashscope.aliyuncs.com/apps/anthropic
    key_variable: QWEN_API_KEY
    model: qwen3.7-plus
    thinking_styles: [budget, "off"]
  anthropic:
    api: messages
    base_url: https://api.anthropic.com
    key_variable: ANTHROPIC_API_KEY
    priced_as: anthropic
    model: claude-sonnet-5-5
    effort: high
    budget_beta: interleaved-thinking-2025-05-14
    thinking_styles: [adaptive, "off"]
  openai:
    api: responses  # its chat API refuses tools together with reasoning
    base_url: https://api.openai.com/v1
    key_variable: OPENAI_API_KEY
    priced_as: openai
    model: gpt-6.1-sol
    effort: medium
    thinking_styles: [adaptive, "off"]
  qwen-openai:
    api: chat
    base_url: https://dashscope.aliyuncs.com/compatible-mode/v1
    key_variable: QWEN_API_KEY
    model: qwen3.7-plus
    thinking_switch: qwen
  gemini:
    api: chat
    base_url: https://generativelanguage.googleapis.com/v1beta/openai
    key_variable: GEMINI_API_KEY
    priced_as: google
    model: gemini-3.8-flash
    thinking_switch: gemini
    thinking_styles: [adaptive]
    context_window: 1000000
  ollama:
    api: chat
    base_url: http://localhost:11434/v1
    thinking_switch: ollama
    context_window: 32768  # or less, once the server has said what it loaded the model with
    max_output_tokens: 4096
  compatible:
    api: chat
    thinking_switch: template
    context_window: 32768
    max_output_tokens: 4096

# Prices come from the genai-prices package. It lacks Qwen's, which are a reseller's, in US dollars
# for a million tokens. A model that is not listed works with its provider's defaults.
models:
  deepseek-v4-pro:
    context_window: 1000000
  deepseek-flash:
    context_window: 1000000
  qwen3.7-plus:
    context_window: 1000000
    price: {input: 0.4, output: 1.6, cache_read: 0.08, cache_write: 0.5}
  qwen3.8-max:
    context_window: 1000000
    price: {input: 2, output: 6, cache_read: 0.25, cache_write: 2.5}
  claude-opus-5-6:
    context_window: 1000000
    thinking_styles: [adaptive]
  claude-sonnet-5-6:
    context_window: 1000000
    thinking_styles: [adaptive]
  claude-haiku-5-5:
    context_window: 1000000
    thinking_styles: [adaptive]
  claude-opus-5-5:
    context_window: 1000000
    thinking_styles: [adaptive]
  claude-sonnet-5-5:
    context_window: 1000000
    thinking_styles: [adaptive]
  claude-sonnet-5:
    context_window: 1000000
  claude-haiku-4-5:
    context_window: 200000
    thinking_styles: [budget, "off"]
  gpt-6.2-sol:
    context_window: 400000
    thinking_styles: [adaptive]
  gpt-6.1-sol:
    context_window: 400000
    thinking_styles: [adaptive]
  gpt-6-luna:
    context_window: 400000
