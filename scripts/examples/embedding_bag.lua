-- An embedding bag: the mean of each bag's rows of a table, without gathering those rows first.
local wn = require("winnow")

---@param rows winnow.Tensor [vocabulary, width]
---@param ids winnow.Tensor the rows of every bag, one bag after another
---@param lengths winnow.Tensor how many each bag has; an empty bag gives zeros
---@return winnow.Tensor means [bags, width]
local function embedding_bag(rows, ids, lengths) return rows[ids]:segment_reduce("mean", lengths) end

if ... then return embedding_bag end -- loaded as a module

wn.manual_seed(1)
local embedding, lengths = wn.randn(10000, 128), wn.randint(0, 100, { 512 })
local ids = wn.randint(1, #embedding, { lengths:sum() })
local means = embedding_bag(embedding, ids, lengths)
print(("pooled %d rows into %d bags"):format(#ids, #means))
local view, copy = embedding[ids]:memory().index, embedding[ids]:clone():memory().storage
print(("the rows took %d bytes as a view, against %d as a copy"):format(view, copy))
