-- Adds dsh to an Avante config, as its provider.
local buffers = require("dsh.buffers")

return function(options, config)
  options = options or {}
  require("dsh.avante_fixes")
  buffers.reload_with("Avante")
  buffers.before_typing_in("AvanteInput", options)
  return vim.tbl_deep_extend("force", {
    provider = "dsh",
    acp_providers = {
      -- Avante passes on only PATH by itself, and the key and commands need the rest.
      dsh = { name = "dsh", command = options.command or "dsh-acp", args = {}, env = vim.fn.environ() },
    },
    -- By default Avante says yes to every request without showing it.
    behaviour = { auto_approve_tool_permissions = false },
  }, config or {})
end
