-- Non-maximum suppression: keep each box unless a better box that is kept overlaps it.
local wn = require("winnow")

local BLOCK = 192

---@param rows winnow.Tensor [m, 4], each x1, y1, x2, y2
---@param columns winnow.Tensor [n, 4]
---@return winnow.Tensor overlap an expression for their intersection over union, [m, n]
local function overlaps(rows, columns)
  local a, b = rows:t():contiguous():unsqueeze(3), columns:t():contiguous()
  local function shared(low, high)
    return (b[high]:lazy():minimum(a[high]) - b[low]:lazy():maximum(a[low])):relu()
  end
  local function area(box) return (box[3] - box[1]) * (box[4] - box[2]) end
  local intersection = shared(1, 3) * shared(2, 4)
  return intersection / (area(b):lazy() + area(a) - intersection)
end

---Only kept boxes suppress, so this repeats until that settles: a few rounds give the greedy answer.
---@param suppresses winnow.Tensor [count, count]
---@return winnow.Tensor keep
local function settle(suppresses)
  local keep = suppresses:any(1):logical_not()
  repeat
    local before = keep
    keep = suppresses[before]:any(1):logical_not()
  until keep:equal(before)
  return keep
end

---The best boxes are settled a block at a time, and those that they suppress are compared no more.
---@param boxes winnow.Tensor [count, 4]
---@param scores winnow.Tensor [count]
---@param threshold number the most overlap that two kept boxes may have
---@return winnow.Tensor kept their positions, the best first
local function nms(boxes, scores, threshold)
  local order, kept = scores:argsort({ descending = true }), {}
  repeat
    local count = math.min(BLOCK, #order)
    local best, rest = order:narrow(1, 1, count), order[{ { count + 1, -1 } }]
    best = best[settle(overlaps(boxes[best], boxes[best]):gt(threshold):triu(1))]
    order = rest:masked_select(overlaps(boxes[best], boxes[rest]):gt(threshold):any(1):logical_not())
    kept[#kept + 1] = best
  until #order == 0
  return wn.cat(kept)
end

if ... then return nms end -- loaded as a module

wn.manual_seed(1)
local objects = wn.tensor({ { 10, 10, 60, 60 }, { 50, 40, 120, 100 }, { 150, 20, 190, 90 } })
local boxes = objects[wn.randint(1, 3, { 300 })] + wn.randn(300, 4) * 2
local kept = nms(boxes, wn.rand(300), 0.5)
print(("kept %d of %d noisy detections of %d objects:"):format(#kept, #boxes, #objects))
print(boxes[kept])
