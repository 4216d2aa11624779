-- Adds dsh to a CodeCompanion config, as the chat's adapter.
local buffers = require("dsh.buffers")

local function adapter(options)
  return {
    name = "dsh",
    formatted_name = "dsh",
    type = "acp",
    roles = { llm = "assistant", user = "user" },
    opts = { vision = true },
    commands = { default = { options.command or "dsh-acp" } },
    defaults = { mcpServers = {}, timeout = 20000 },
    parameters = {
      protocolVersion = 1,
      clientInfo = { name = "CodeCompanion.nvim", version = "1" },
      -- Its own file access discards unsaved text and adds blank lines.
      clientCapabilities = { fs = { readTextFile = false, writeTextFile = false } },
    },
    handlers = {
      form_messages = function(...)
        buffers.before_prompt(options)
        return require("codecompanion.adapters.acp.helpers").form_messages(...)
      end,
    },
  }
end

return function(options, config)
  buffers.reload_on({ "CodeCompanionFileEdited", "CodeCompanionChatDone" })
  return vim.tbl_deep_extend("force", {
    adapters = {
      acp = {
        dsh = function()
          return adapter(options or {})
        end,
      },
    },
    interactions = { chat = { adapter = "dsh" } },
  }, config or {})
end
