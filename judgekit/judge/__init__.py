"""Running a judge: the prompt, the back ends, the cache and the runner."""
