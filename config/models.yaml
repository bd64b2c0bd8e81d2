# Vendors and models. Names and prices change often: `providers` and `models` in the agent's
# configuration file add to this table and override it. docs/models.md explains each key.

# With no provider named, the first one whose key is in the environment is used.
providers:
  deepseek:
    api: chat
    base_url: https://api.deepseek.com
    key_variable: DEEPSEEK_API_KEY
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
    model: claude-sonnet-5-5
    effort: high
    thinking_styles: [adaptive, "off"]
  openai:
    api: responses  # its chat API refuses tools together with reasoning
    base_url: https://api.openai.com/v1
    key_variable: OPENAI_API_KEY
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

# Prices are US dollars for a million tokens: DeepSeek's at peak hours, the others' at the lowest
# context tier. A model that is not listed works, but its cost is unknown.
models:
  deepseek-v4-pro:
    context_window: 1000000
    price: {input: 1.32, output: 3.96, cache_read: 0.044}
  deepseek-flash:
    context_window: 1000000
    price: {input: 0.3, output: 1.2, cache_read: 0.006}
  qwen3.7-plus:
    context_window: 1000000
    price: {input: 0.4, output: 1.6, cache_read: 0.08, cache_write: 0.5}
  qwen3.8-max:
    context_window: 1000000
    price: {input: 2, output: 6, cache_read: 0.25, cache_write: 2.5}
  claude-opus-5-5:
    context_window: 1000000
    thinking_styles: [adaptive]
    price: {input: 4, output: 20, cache_read: 0.2, cache_write: 5}
  claude-sonnet-5-5:
    context_window: 1000000
    thinking_styles: [adaptive]
    price: {input: 2, output: 10, cache_read: 0.1, cache_write: 2.5}
  claude-sonnet-5:
    context_window: 1000000
    price: {input: 2, output: 10, cache_read: 0.2, cache_write: 2.5}
  claude-haiku-4-5:
    context_window: 200000
    thinking_styles: [budget, "off"]
    price: {input: 1, output: 5, cache_read: 0.1, cache_write: 1.25}
  gpt-6.1-sol:
    context_window: 400000
    thinking_styles: [adaptive]
    price: {input: 2, output: 10, cache_read: 0.1, cache_write: 2.5}
  gpt-6-luna:
    context_window: 400000
    price: {input: 0.1, output: 0.5, cache_read: 0.01, cache_write: 0.125}
