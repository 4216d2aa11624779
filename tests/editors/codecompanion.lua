-- How a person works CodeCompanion. See neovim.lua.
local user = ...
local M = { folders = { "plenary.nvim", "codecompanion.nvim" }, slash = "\\" }
local chat

function M.chat()
  return chat.bufnr
end

function M.open()
  chat = require("codecompanion").chat()
  user.wait_for_event("CodeCompanionACPSessionPost")
  user.wait_for_event("CodeCompanionACPCommandsUpdate")
end

function M.reopen()
  M.open()
  require("codecompanion.interactions.chat.slash_commands.builtin.resume").new({ Chat = chat, config = {} }):execute()
  user.wait_for_event("CodeCompanionACPChatRestored")
end

function M.send(text)
  user.enter(chat.bufnr)
  user.press("Go" .. text .. "<Esc><CR>")
end

function M.wait_for_question()
  user.wait_for_event("CodeCompanionToolApprovalRequested")
end

function M.answer(kind)
  local keys = require("codecompanion.interactions.chat.tools.labels").keymaps()
  user.enter(chat.bufnr)
  user.press(({ allow_once = keys.accept, allow_always = keys.always_accept, reject_once = keys.reject })[kind])
end

function M.wait_for_end()
  user.wait_for_event("CodeCompanionChatDone")
end

return M
