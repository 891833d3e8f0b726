// A transform of N points is a few passes, each of which transforms columns of `points` values (Stockham's order).
//
// With `done` the product of the earlier passes' lengths, column (outer, inner < done) of a row
//     reads point r at outer done + inner + r N / points, and multiplies it by w^(r inner), w^(done points) = 1;
//     writes point k at outer done points + inner + k done.
// So the first pass, where done = 1, writes each column in one piece, and the last can work in place. Neighbouring
// columns go together: those of neighbouring `inner`, or `outer` in the first pass, or rows if there is only one pass.
//
// The twiddle w^(r inner) is row r % split times row split + r / split of a table with rows of `done` entries.
//
// A pass reads and writes through an "ends" header, which gives END_PARAMETERS, the type Ends, its value ENDS,
// extent_of (the points from there on are 0), its bound MOST_EXTENT, load_point(s) and store_point(s).
// Defines: FIRST, LAST.

typedef struct {
    uint length;  // N
    uint points;
    uint done;
    uint rows;
} Pass;

// Some neighbouring columns.
typedef struct {
    uint row;
    uint inner;
    uint count;  // of those that exist
    uint source;
    uint target;
} Columns;

// From a column to its neighbour.
#define NEXT_ROW (FIRST && LAST)
#define NEXT_SOURCE (!NEXT_ROW)
#define NEXT_TARGET(pass) (NEXT_ROW ? 0 : FIRST ? (pass).points : 1)

INLINE Columns columns_of(Pass pass, uint group, uint together) {
    uint columns = pass.length / pass.points, neighbours = NEXT_ROW ? pass.rows : FIRST ? columns : pass.done;
    uint tiles = (neighbours + together - 1) / together, first = group % tiles * together, rest = group / tiles;
    uint outers = NEXT_ROW ? 1 : columns / neighbours, outer = rest % outers;
    Columns result = {NEXT_ROW ? first : rest / outers, first, min(together, neighbours - first),
                      NEXT_SOURCE * (outer * pass.done + first),
                      outer * pass.done * pass.points + first * NEXT_TARGET(pass)};
    return result;
}
