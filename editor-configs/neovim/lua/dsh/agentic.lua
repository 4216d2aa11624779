-- Adds dsh to an agentic.nvim config, as its provider.
local buffers = require("dsh.buffers")

return function(options, config)
  options = options or {}
  buffers.reload_with("AgenticChat")
  buffers.before_typing_in("AgenticInput", options)
  return vim.tbl_deep_extend("force", {
    provider = "dsh",
    acp_providers = {
      -- Early versions pass on only PATH by themselves, and the key and commands need the rest.
      dsh = { name = "dsh", command = options.command or "dsh-acp", args = {}, env = vim.fn.environ() },
    },
  }, config or {})
end
