-- How a person works agentic.nvim. See neovim.lua.
local user = ...
local M = { folders = { "agentic.nvim" }, slash = "/" }
local turns = 0

local function buffer_of(filetype)
  return vim.iter(vim.api.nvim_list_bufs()):find(function(buffer)
    return vim.bo[buffer].filetype == filetype
  end)
end

function M.chat()
  return buffer_of("AgenticChat")
end

function M.open()
  vim.fn.mkdir(vim.fn.stdpath("cache"), "p") -- It logs there, and warns if it cannot.
  require("agentic").open()
  user.wait_for_text(M.chat(), "# Agentic - dsh")
end

function M.send(text)
  turns = turns + 1
  user.enter(buffer_of("AgenticInput"))
  user.press("i" .. text .. "<C-s>")
end

function M.wait_for_question()
  user.wait_for_text(M.chat(), "Waiting for your response")
end

function M.answer(kind, label)
  user.enter(M.chat())
  label = label or ({ allow_once = "Allow\n", allow_always = "Always", reject_once = "Reject" })[kind]
  user.press(assert(user.text_of(M.chat()):match("%[(%d)%] %S* " .. label), user.text_of(M.chat())))
end

function M.wait_for_end()
  user.wait("end of the turn", function()
    return select(2, user.text_of(M.chat()):gsub("🏁", "")) == turns
  end)
end

return M
