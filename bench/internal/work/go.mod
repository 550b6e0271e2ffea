module github.com/catena/catena/bench/internal/work

go 1.27
