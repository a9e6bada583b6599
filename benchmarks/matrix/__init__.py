"""Every public function and command, at three sizes, with time and peak memory, beside the fastest peer."""
