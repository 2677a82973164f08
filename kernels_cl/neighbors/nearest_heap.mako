## Each query keeps the k nearest rows so far as a heap, with the farthest of them at its root. Of rows that are equally
## far, the lower index is the nearer, so the result does not depend on the order in which rows are met.
typedef real HeapValue;
#define PRECEDES(value, index, other_value, other_index) (((value) < (other_value)) | (((value) == (other_value)) & ((index) < (other_index))))
<%include file="/templates/heap.mako"/>
