-- Non-maximum suppression: keep each box unless a better box that is kept overlaps it.
local wn = require("winnow")

---@param boxes winnow.Tensor [count, 4], each x1, y1, x2, y2
---@return winnow.Tensor overlap [count, count], intersection over union
local function overlaps(boxes)
  local x1, y1, x2, y2 = table.unpack(boxes:t():contiguous():unbind(1))
  local function shared(low, high)
    return (high:lazy():minimum(high:unsqueeze(2)) - low:lazy():maximum(low:unsqueeze(2))):relu()
  end
  local area, intersection = (x2 - x1) * (y2 - y1), shared(x1, x2) * shared(y1, y2)
  return intersection / (area:lazy() + area:unsqueeze(2) - intersection)
end

---@param boxes winnow.Tensor [count, 4]
---@param scores winnow.Tensor [count]
---@param threshold number the most overlap that two kept boxes may have
---@return winnow.Tensor kept their positions, the best first
local function nms(boxes, scores, threshold)
  local order = scores:argsort({ descending = true })
  local suppresses = overlaps(boxes[order]):gt(threshold):triu(1)
  -- Only kept boxes suppress, so repeat until that settles: a few rounds give the greedy answer.
  local keep = wn.ones_like(order, { dtype = "bool" })
  repeat
    local before = keep
    keep = suppresses[before]:any(1):logical_not()
  until keep:equal(before)
  return order[keep]
end

if ... then return nms end -- loaded as a module

wn.manual_seed(1)
local objects = wn.tensor({ { 10, 10, 60, 60 }, { 50, 40, 120, 100 }, { 150, 20, 190, 90 } })
local boxes = objects[wn.randint(1, 3, { 300 })] + wn.randn(300, 4) * 2
local kept = nms(boxes, wn.rand(300), 0.5)
print(("kept %d of %d noisy detections of %d objects:"):format(#kept, #boxes, #objects))
print(boxes[kept])
