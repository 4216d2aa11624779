-- How a person works Avante. See neovim.lua.
local user = ...
local M = { folders = { "plenary.nvim", "nui.nvim", "avante.nvim" }, slash = "/" }

local function sidebar()
  return require("avante").get()
end

function M.chat()
  return sidebar().containers.result.bufnr
end

function M.open()
  vim.cmd.runtime("plugin/avante.lua")
  vim.cmd.AvanteToggle()
  user.wait("session", function()
    return sidebar().acp_client and sidebar().acp_client.config_options
  end)
end

-- Avante returns to the project's last chat by itself.
M.reopen = M.open

function M.send(text)
  user.enter(sidebar().containers.input.bufnr)
  user.press("i" .. text .. "<C-s>")
end

function M.wait_for_question()
  user.wait("question", function()
    return sidebar().permission_handler
  end)
  user.wait_for_text(M.chat(), "Waiting for Confirmation")
end

function M.answer(kind)
  local buttons = sidebar().permission_button_options
  user.enter(M.chat())
  vim.fn.cursor(vim.fn.line("$"), 1)
  vim.fn.search(buttons[1].name, "bcW")
  for _, button in ipairs(buttons) do
    if button.id == kind then
      return user.press("<CR>")
    end
    user.press("<Tab>")
  end
  error("no button for " .. kind)
end

function M.wait_for_end()
  user.wait_for_event("AvanteViewBufferUpdated")
end

function M.stop()
  vim.cmd.AvanteStop()
  M.wait_for_end()
end

function M.pick_oldest_chat()
  vim.ui.select = function(items, _, choose)
    choose(items[#items])
  end
  vim.ui.input = function(_, reply)
    reply("open")
  end
  vim.cmd.AvanteHistory()
end

return M
