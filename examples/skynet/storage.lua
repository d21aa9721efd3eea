local serve = require "serve"
local handlers = {}

-- Blocks its worker thread until the command ends.
function handlers.save()
  return { saved = os.execute("sleep 0.4") }
end

serve.start(handlers)
