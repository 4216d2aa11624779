"""All that plugins share, and with the kernel all that they may import. There are three kinds.

Contracts say what a service offers and which points can be wrapped. Plugins implement them:

    the turn:      agent, commands, llm, prompt, subagents, tools, user
    the workspace: changes, editor, edits, files, images, processes, search, target
    safety:        boundary, hosts, rules, sandbox, trust
    models:        credentials, providers, wire
    the program:   acp, checkup, config, http, sessions, store
    features:      archive, jobs, memory, scripts, setup_files, web, web_search

The log's machinery is real code that no plugin replaces, since the five rules rest on it:

    what it holds:   data, events, messages, records
    what follows:    options, session, transcript, turns

Helpers are plain functions and classes, here only because several plugins use them:

    text:          frontmatter, markdown, output, patches, secrets, shell, text
    names:         claude_names, mode, model_names
    keeping:       cache, ledger
    talking:       browser, oauth, peer
"""
