-- Naive twins of the functions of packed sequences, on Lua lists.
local packed = {}

-- The first and last row of each segment.
function packed.spans(lengths)
  local spans, last = {}, 0
  for s, length in ipairs(lengths) do
    spans[s], last = { last + 1, last + length }, last + length
  end
  return spans, last
end

local function dot(a, b)
  local sum = 0
  for i = 1, #a do
    sum = sum + a[i] * b[i]
  end
  return sum
end

local function zeros_like(list)
  local zeros = {}
  for i, item in ipairs(list) do
    zeros[i] = type(item) == "table" and zeros_like(item) or 0
  end
  return zeros
end

local function add_to(sums, factor, row)
  for i = 1, #row do
    sums[i] = sums[i] + factor * row[i]
  end
end

-- The result; and if there is `g`, the result's gradient, then those of q, k and v.
function packed.attention(q, k, v, lengths, options, g)
  local key_spans = packed.spans(options.key_lengths or lengths)
  local out, dq, dk, dv = {}, zeros_like(q), zeros_like(k), zeros_like(v)
  local scale = options.scale or 1 / math.sqrt(#q[1][1])
  for s, span in ipairs((packed.spans(lengths))) do
    for i = span[1], span[2] do
      local first, last = key_spans[s][1], key_spans[s][2] - (options.is_causal and span[2] - i or 0)
      out[i] = {}
      for h = 1, #q[i] do
        local shared, powers, total, row = (h - 1) // (#q[i] // #k[1]) + 1, {}, 0, zeros_like(v[1][1])
        for j = first, last do
          powers[j] = math.exp(scale * dot(q[i][h], k[j][shared]))
          total = total + powers[j]
        end
        for j = first, last do
          add_to(row, powers[j] / total, v[j][shared])
        end
        out[i][h] = row
        for j = first, g and last or 0 do
          local slope = powers[j] / total * (dot(g[i][h], v[j][shared]) - dot(g[i][h], row)) * scale
          add_to(dq[i][h], slope, k[j][shared])
          add_to(dk[j][shared], slope, q[i][h])
          add_to(dv[j][shared], powers[j] / total, g[i][h])
        end
      end
    end
  end
  return out, dq, dk, dv
end

return packed
