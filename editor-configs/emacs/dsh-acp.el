;;; dsh-acp.el --- dsh in agent-shell  -*- lexical-binding: t; -*-

(require 'agent-shell)

(defun dsh-acp-config ()
  "The agent-shell configuration for dsh."
  (agent-shell-make-agent-config
   :identifier 'dsh
   :mode-line-name "dsh"
   :buffer-name "dsh"
   :shell-prompt "dsh> "
   :shell-prompt-regexp "dsh> "
   :client-maker (lambda (buffer)
                   (agent-shell--make-acp-client :command "dsh-acp"
                                                 :context-buffer buffer))))

;; M-x agent-shell now offers it.
(add-to-list 'agent-shell-agent-configs (dsh-acp-config))

(provide 'dsh-acp)
