vim.opt.runtimepath:append("/path/to/editor-configs/neovim")

-- With `save = true`, unsaved buffers are saved before a prompt. Otherwise you are warned of them.
local dsh = { command = "dsh-acp", save = false }

-- Keep the line for your plugin. The second argument is your own config for it.
require("codecompanion").setup(require("dsh.codecompanion")(dsh, {}))
-- require("avante").setup(require("dsh.avante")(dsh, {}))
-- require("agentic").setup(require("dsh.agentic")(dsh, {}))
