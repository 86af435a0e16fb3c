-- What Lua's own errors leave unsaid, for scripts and for the prompt.

---@param message string
---@return string? hint
return function(message)
  if message:find("attempt to index a number value", 1, true) then
    return "a result with no dimensions, such as x:sum() or x[i], is a Lua number and has no methods: write"
      .. " wn.sqrt(x:sum()) or math.sqrt(x:sum()), or keep a tensor with {keepdim = true}"
  end
  if message:find("attempt to index a boolean value", 1, true) then
    return "x == y, m:any() and m:all() are Lua booleans and have no methods: for a mask write x:eq(y)"
  end
end
