## Distances are by direct differences, which hold far from the origin. They are compared as sums of TERMs, of which
## ROOT is the distance itself.
#define TERM(d) ${"fabs(d)" if manhattan else "((d) * (d))"}
#define ROOT(sum) ${"(sum)" if manhattan else "sqrt(sum)"}
