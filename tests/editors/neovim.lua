-- Uses a plugin as a person would, and prints what it saw as JSON. The file beside this one that
-- has the plugin's name knows its keys and events.
-- Arguments: that name, the output of `dsh-acp setup neovim`, and one of the visits below.
local name, init, visit = unpack(arg)
local seen, fired, user = { notices = {}, questions = {} }, {}, {}
local plugin

function user.text_of(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), "\n")
end

function user.press(keys)
  vim.api.nvim_feedkeys(vim.keycode(keys), "tx", false)
end

function user.enter(buffer)
  vim.api.nvim_set_current_win(vim.fn.bufwinid(buffer))
end

function user.wait(what, has_come)
  if not vim.wait(30000, has_come, 20) then
    error(("no %s after %s\n%s"):format(what, vim.inspect(seen), user.text_of(plugin.chat())))
  end
end

function user.wait_for_event(event)
  user.wait(event, function()
    return fired[event]
  end)
  fired[event] = nil
end

function user.wait_for_text(buffer, text)
  user.wait(text, function()
    return user.text_of(buffer):find(text, 1, true) ~= nil
  end)
end

vim.notify = function(text)
  table.insert(seen.notices, text)
end
vim.ui.select = function(items, _, choose)
  choose(items[1], 1)
end
vim.api.nvim_create_autocmd("User", {
  callback = function(event)
    fired[event.match] = true
  end,
})

plugin = loadfile(vim.fs.joinpath(vim.fs.dirname(arg[0]), name .. ".lua"))(user)
for _, folder in ipairs(plugin.folders) do
  vim.opt.runtimepath:append(vim.fs.joinpath(vim.env.NVIM_PLUGINS, folder))
end
vim.cmd("filetype plugin on")
dofile(init)

vim.cmd.edit("notes.txt")
local notes = vim.api.nvim_get_current_buf()
vim.cmd.split("a.txt")
local file = vim.api.nvim_get_current_buf()

local function answer(kind, label)
  plugin.wait_for_question()
  table.insert(seen.questions, { chat = user.text_of(plugin.chat()), disk = vim.fn.readfile("a.txt") })
  plugin.answer(kind, label)
end

local function finish(last_words)
  plugin.wait_for_end()
  user.wait_for_text(plugin.chat(), last_words)
end

local visits = {}

function visits.first()
  vim.api.nvim_buf_set_lines(notes, 0, -1, false, { "not saved" })
  plugin.open()
  plugin.send("Shout the first line")
  answer("allow_always")
  user.wait_for_text(file, "ONE")
  answer("allow_once")
  answer("reject_once") -- they are offered only one Reject, which ends the turn
  finish("in your next message")
  plugin.send("Keep the file")
  finish("It is shouted.")
  user.wait_for_text(file, "three")
  plugin.send(plugin.slash .. "help")
  finish("/undo")
  plugin.send("Thank you")
  finish("You are welcome.")
end

function visits.second()
  plugin.reopen()
  plugin.send("Where were we?")
  finish("At the shouting.")
end

function visits.review()
  plugin.open()
  plugin.send("Rename mean to average")
  finish("failed after")
  plugin.send("Fix the rest")
  finish("passed after")
  plugin.send(plugin.slash .. "why scores.py:1")
  finish("It appeared while the agent's command ran")
end

function visits.commit()
  plugin.open()
  plugin.send("Shout the first line")
  finish("It is shouted.")
  plugin.send(plugin.slash .. "commit Shout")
  answer("allow_once", "Commit")
  finish("Committed")
  plugin.send("!expr 6000 + 42")
  finish("6042")
end

function visits.two_questions()
  plugin.open()
  plugin.send("Read both")
  answer("allow_once")
  answer("allow_once")
  finish("Both are read.")
end

function visits.stop_and_history()
  plugin.open()
  plugin.send("Remove it")
  plugin.wait_for_question()
  plugin.stop()
  plugin.send("Add a line")
  user.wait_for_text(plugin.chat(), "echo three")
  answer("allow_once")
  finish("It is added.")
  plugin.send("/new")
  plugin.send("Something else")
  finish("Another chat.")
end

function visits.older_chat()
  plugin.open()
  plugin.pick_oldest_chat()
  plugin.send("Where were we?")
  finish("At the line.")
end

visits[visit]()
seen.buffer, seen.notes, seen.chat = user.text_of(file), user.text_of(notes), user.text_of(plugin.chat())
seen.error = vim.v.errmsg
io.stdout:write(vim.json.encode(seen))
