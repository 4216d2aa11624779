-- Adds dsh to an agentic.nvim config, as its provider. That plugin reloads edited buffers itself.
local buffers = require("dsh.buffers")

return function(options, config)
  options = options or {}
  buffers.before_typing_in("AgenticInput", options)
  return vim.tbl_deep_extend("force", {
    provider = "dsh",
    acp_providers = {
      dsh = { name = "dsh", command = options.command or "dsh-acp", args = {}, env = {} },
    },
  }, config or {})
end
