-- Drives CodeCompanion as a user would, and prints what it saw as JSON.
-- Arguments: the output of `dsh-acp setup neovim`, and the file to edit.
local plugins = vim.env.NVIM_PLUGINS
vim.opt.runtimepath:append({ plugins .. "/plenary.nvim", plugins .. "/codecompanion.nvim" })
vim.cmd("filetype plugin on")

local seen, fired = { notices = {} }, {}
vim.notify = function(text)
  table.insert(seen.notices, text)
end
vim.ui.select = function(items, _, choose)
  choose(items[1], 1)
end
vim.api.nvim_create_autocmd("User", {
  pattern = "CodeCompanion*",
  callback = function(event)
    fired[event.match] = true
  end,
})

local function text_of(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), "\n")
end

local function wait_for(event)
  local came = vim.wait(30000, function()
    return fired["CodeCompanion" .. event]
  end)
  assert(came, "no " .. event .. " after " .. vim.inspect(seen) .. text_of(0))
  fired["CodeCompanion" .. event] = nil
end

dofile(arg[1])
vim.cmd.edit("notes.txt")
vim.api.nvim_buf_set_lines(0, 0, -1, false, { "not saved" })
local notes = vim.api.nvim_get_current_buf()
vim.cmd.split(arg[2])
local file = vim.api.nvim_get_current_buf()

local chat = require("codecompanion").chat()
wait_for("ACPSessionPost")
chat:add_buf_message({ role = "user", content = "Shout the first line" })
chat:submit()
wait_for("ToolApprovalRequested")
seen.question = text_of(chat.bufnr)
vim.api.nvim_set_current_buf(chat.bufnr)
vim.api.nvim_feedkeys(require("codecompanion.interactions.chat.tools.labels").keymaps().accept, "x", false)
wait_for("ChatDone")
vim.wait(5000, function()
  return text_of(file):find("ONE") ~= nil
end)
seen.buffer, seen.notes, seen.chat = text_of(file), text_of(notes), text_of(chat.bufnr)
local agent = chat.acp_connection._state.handle
chat:close()
agent:wait(5000)

chat = require("codecompanion").chat()
wait_for("ACPSessionPost")
require("codecompanion.interactions.chat.slash_commands.builtin.resume").new({ Chat = chat, config = {} }):execute()
wait_for("ACPChatRestored")
seen.reloaded = text_of(chat.bufnr)
chat:close()
io.stdout:write(vim.json.encode(seen))
