.PHONY: bench demo test-model

# Installs llama.cpp and a model if they are missing, then runs examples/recipe.
# To change the dish: make demo DISH="pad thai"
demo:
	@go run ./tools/setup demo $(if $(DISH),-dish "$$DISH")

# Installs llama-server and the small model that the tests of llms/local use.
test-model:
	@go run ./tools/setup test-model

# Benchmarks Catena against other libraries. To pass flags: make bench ARGS="-rows decode"
bench:
	@go run -C bench . $(ARGS)
