-- Prints the files and folders in which this machine keeps busted and the modules that it requires.
local lfs = require("lfs")

local NAMES = "busted cliargs dkjson lfs luassert mediator pl say system term"

for name in NAMES:gmatch("%S+") do
  local printed = {}
  for template in (package.path .. ";" .. package.cpath):gmatch("[^;]+") do
    local path = template:gsub("%?", name)
    local folder = template:gsub("%?.*", name)
    for _, found in ipairs({ folder, path:find(folder .. "/", 1, true) and folder or path }) do
      if
        found:find("^/")
        and template:find("?", 1, true)
        and not printed[found]
        and lfs.attributes(found)
      then
        printed[found] = true
        print(found)
      end
    end
  end
  assert(next(printed), name .. " is not installed: run make setup")
end
