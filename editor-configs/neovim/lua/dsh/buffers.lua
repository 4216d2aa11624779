-- In Neovim the agent works on the disk. This keeps the buffers and the disk in step.
local M = {}

local function file_buffers(modified)
  return vim.tbl_filter(function(buffer)
    return vim.api.nvim_buf_is_loaded(buffer)
      and vim.bo[buffer].buftype == ""
      and vim.bo[buffer].modified == modified
      and vim.api.nvim_buf_get_name(buffer) ~= ""
  end, vim.api.nvim_list_bufs())
end

-- Shows what the agent wrote. A buffer with unsaved text is left alone.
function M.reload()
  for _, buffer in ipairs(file_buffers(false)) do
    vim.cmd("silent! checktime " .. buffer)
  end
end

function M.before_prompt(options)
  if options.save then
    for _, buffer in ipairs(file_buffers(true)) do
      vim.api.nvim_buf_call(buffer, function()
        pcall(vim.cmd.update)
      end)
    end
  end
  local names = vim.tbl_map(function(buffer)
    return vim.fn.fnamemodify(vim.api.nvim_buf_get_name(buffer), ":~:.")
  end, file_buffers(true))
  if #names > 0 then
    vim.notify("dsh cannot see unsaved changes in " .. table.concat(names, ", "), vim.log.levels.WARN)
  end
end

function M.reload_on(events)
  vim.api.nvim_create_autocmd("User", {
    group = vim.api.nvim_create_augroup("dsh.reload." .. events[1], {}),
    pattern = events,
    callback = vim.schedule_wrap(M.reload),
  })
end

-- For a plugin with no event after a tool call: reload soon after its chat changes.
function M.reload_with(filetype)
  local timer = assert(vim.uv.new_timer())
  local function reload_soon()
    if not timer:is_active() then
      timer:start(200, 0, vim.schedule_wrap(M.reload))
    end
  end
  vim.api.nvim_create_autocmd("FileType", {
    group = vim.api.nvim_create_augroup("dsh.reload." .. filetype, {}),
    pattern = filetype,
    callback = function(event)
      -- Avante sets the file type again each time it draws.
      if not vim.b[event.buf].dsh_watched then
        vim.b[event.buf].dsh_watched = vim.api.nvim_buf_attach(event.buf, false, { on_lines = reload_soon })
      end
    end,
  })
end

-- For a plugin with no hook before a prompt: act once each time the cursor is in its input box.
function M.before_typing_in(filetype, options)
  local acted = false
  vim.api.nvim_create_autocmd({ "BufEnter", "InsertEnter", "BufLeave" }, {
    group = vim.api.nvim_create_augroup("dsh.prompt." .. filetype, {}),
    nested = true,
    callback = function(event)
      if event.event == "BufLeave" then
        acted = false
      elseif not acted and vim.bo[event.buf].filetype == filetype then
        acted = true
        M.before_prompt(options)
      end
    end,
  })
end

return M
