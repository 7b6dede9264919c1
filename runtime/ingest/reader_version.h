#ifndef LOCKSTEP_RUNTIME_INGEST_READER_VERSION_H_
#define LOCKSTEP_RUNTIME_INGEST_READER_VERSION_H_

namespace lockstep {

// Goes up when a file that was accepted gives other rows or another recipe. A run keeps the version
// that it began with, so that its checkpoints resume on the same rows.
//
// 2: What follows a gzip member is read or refused. Comment lines and totals are left out. Spaces
//    may be the separator. More spellings are missing, infinities are numbers, and no glob takes
//    an unnamed column. A table's labels keep their leading zeros.
constexpr int kReaderVersion = 2;

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_READER_VERSION_H_
