-- What dsh needs of Avante and no setting gives. Other providers are left as they are.
local Client = require("avante.libs.acp_client")
local Config = require("avante.config")
local helpers = require("avante.llm_tools.helpers")

-- Replaces a function with one that takes the old function as its first argument.
local function wrap(owner, name, wrapper)
  local inner = owner[name]
  owner[name] = function(...)
    return wrapper(inner, ...)
  end
end

-- Avante draws message ids from an unseeded generator. After a restart a new prompt would replace
-- the old message that has its id, and an earlier prompt be sent in its place.
math.randomseed(vim.uv.hrtime())

-- After one "always", Avante says yes to every later request, whatever it is for. dsh remembers
-- what was granted, so whatever it still asks must be shown.
wrap(helpers, "confirm", function(confirm, message, callback, options, session, ...)
  if session and Config.provider == "dsh" then
    session.always_yes = nil
  end
  return confirm(message, callback, options, session, ...)
end)

-- Avante has one row of buttons. A second request would take it, and the first wait for ever.
local function ask_one_at_a_time(client)
  local waiting = {}
  wrap(client.config.handlers, "on_request_permission", function(ask, call, options, reply)
    local queue = waiting
    table.insert(queue, function()
      ask(call, options, function(answer)
        reply(answer)
        table.remove(queue, 1)
        if queue == waiting and queue[1] then
          queue[1]()
        end
      end)
    end)
    if #queue == 1 then
      queue[1]()
    end
  end)
  wrap(client, "cancel_session", function(cancel, ...)
    waiting = {}
    return cancel(...)
  end)
end

-- Avante refuses a command that it does not know, and learns an agent's only if nvim-cmp is there.
local function learn_commands(client)
  wrap(client.config.handlers, "on_session_update", function(show, update)
    for _, command in ipairs(update.availableCommands or {}) do
      local name, text = command.name, command.description
      local is_known = vim.iter(Config.slash_commands):any(function(known)
        return known.name == name
      end)
      if not is_known then
        table.insert(Config.slash_commands, { name = name, description = text, details = text })
      end
    end
    show(update)
  end)
end

-- Avante keeps its own copy of a chat, and would add the replay to it.
local function resume_without_replay(client)
  wrap(client, "_send_request", function(send, self, method, ...)
    return send(self, method == "session/load" and "session/resume" or method, ...)
  end)
end

-- Avante does not open the session of a chat that is picked from its history.
local function open_picked_chats(client)
  wrap(client, "send_prompt", function(send, self, id, prompt, done)
    send(self, id, prompt, function(result, failure)
      if not failure or failure.code ~= Client.ERROR_CODES.RESOURCE_NOT_FOUND then
        return done(result, failure)
      end
      self:load_session(id, require("avante.utils").root.get(), {}, function(_, not_loaded)
        if not_loaded then
          return done(nil, not_loaded)
        end
        send(self, id, prompt, done)
      end)
    end)
  end)
end

wrap(Client, "new", function(new, class, config)
  local client = new(class, config)
  if client.config.name == "dsh" then
    ask_one_at_a_time(client)
    learn_commands(client)
    resume_without_replay(client)
    open_picked_chats(client)
  end
  return client
end)

-- When the file beside it is reloaded, Avante schedules a read of the chat from disk. That copy
-- lags, and may lack a request that waits for an answer, so schedule a save just ahead of the read.
vim.api.nvim_create_autocmd("BufReadPre", {
  group = vim.api.nvim_create_augroup("dsh.avante", {}),
  callback = function(event)
    local sidebar = Config.provider == "dsh" and require("avante").get()
    if sidebar and sidebar.chat_history and sidebar.code.bufnr == event.buf then
      vim.schedule(function()
        require("avante.path").history.save(event.buf, sidebar.chat_history)
      end)
    end
  end,
})
