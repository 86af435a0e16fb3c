-- What the files of this folder share and users never see. init.lua fills it before it loads any of them.

---@alias winnow.SegmentEnds
---| fun(lengths: winnow.Tensor, longest?: integer, total?: integer, is_of_input?: boolean): winnow.Tensor

---@class winnow.Tape: userdata
---@field __close fun(tape: winnow.Tape)

---@class winnow.Private
---@field wn winnow the module, which a host need not have put in package.loaded
---@field terminal_size fun(): integer?, integer
---@field footprint fun(view: winnow.Tensor, base: winnow.Tensor): winnow.Tensor
---@field unique fun(input: winnow.Tensor, sorted?: boolean, inverse?: boolean, counts?: boolean): ...
---@field accumulate fun(x: winnow.Tensor, key: any, values: any)
---@field check_labels fun(labels: winnow.Tensor, classes: integer)
---@field segment_ends winnow.SegmentEnds
---@field linear_int8 fun(x: winnow.Tensor, w: winnow.Tensor): winnow.Tensor?
---@field record fun(label: string, body: fun()): winnow.Tape
---@field track fun(label: string, parameter: winnow.Tensor): winnow.Tensor
---@field add_result fun(label: string, result: winnow.Tensor): winnow.Tensor
---@field backward fun(label: string, tape: winnow.Tape, cotangents: table, keep: boolean): table
---@field trained_part fun(label: string, parameter: winnow.Tensor): winnow.Tensor, lightuserdata
---@field signatures table<function, string> parameters, as vm/binding.h declares them
local private = {}

return private
