## A key is an integer that sorts as its real does. NaN is missing: its key is above that of infinity.
<% integer = "int" if real == "float" else "long" %>\
typedef u${integer} ureal;
#define KEY_MAX ${integer.upper()}_MAX
#define as_ireal as_${integer}
#define INFINITE_KEY as_ireal((real)INFINITY)

// Of a real or a vec, with its `bits`. Both zeros have one key.
#define KEY_OF(x, bits) ((x) != (x) ? ((bits) | KEY_MAX) & KEY_MAX : (bits) < 0 ? -((bits) & KEY_MAX) : (bits))

static inline real value_of(ireal key) {
    return as_${real}(key < 0 ? -key | ~KEY_MAX : key);
}
