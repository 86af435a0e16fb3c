-- The parts of the module that are written in Lua. This runs at every start, so it only names them:
-- anything long is in a file of its own, loaded on first use.

---@param x any a tensor
---@param position integer
---@return integer?, any
local function next_row(x, position)
  if position < #x then return position + 1, x[position + 1] end
end

---@param wn table<string, any> the module
---@param members table<string, function|integer> a tensor's methods and fields
---@param metatable table<string, any> a tensor's metatable
---@param load_part fun(name: string): any `require`, for the files of this folder
return function(wn, members, metatable, load_part)
  function metatable.__pairs(x) return next_row, x, 0 end
  function metatable.__tostring(x) return load_part("winnow.format")(x) end

  local private = load_part("winnow.private")
  for name, value in pairs(wn.private) do
    private[name] = value
  end
  private.wn, wn.private = wn, nil
  for _, name in ipairs({ "show", "hist", "bench", "help" }) do
    wn[name] = function(...) return load_part("winnow." .. name)(...) end
  end
  for name, parameters in pairs({ grad = "f", value_and_grad = "f", vjp = "f, params, arguments..." }) do
    wn[name] = function(...) return load_part("winnow.grad")[name](...) end
    private.signatures[wn[name]] = parameters
  end
  members.show, members.hist = wn.show, wn.hist

  local function advice(...) return load_part("winnow.suggest").advice(...) end
  setmetatable(members, {
    __index = function(_, name)
      local hint = type(rawget(wn, name)) == "function" and "; use wn." .. name or advice(name, members, "")
      error(('a tensor has no field or method "%s"%s'):format(name:sub(1, 40), hint), 3)
    end,
  })
  for group, prefix in pairs({
    [wn] = "wn",
    [wn.cuda] = "wn.cuda",
    [wn.optim] = "wn.optim",
    [wn.tree] = "wn.tree",
  }) do
    setmetatable(group, {
      __index = function(_, name)
        -- Tools probe any table for such keys.
        if type(name) ~= "string" or name:sub(1, 1) == "_" then return nil end
        error(('%s has no "%s"%s'):format(prefix, name:sub(1, 40), advice(name, group, prefix .. ".")), 2)
      end,
    })
  end
end
