## Edges and neighbours are chosen by their strength: the score, or unless the network is `signed`, its size.
#define STRENGTH(score) ${"(score)" if signed else "fabs(score)"}
